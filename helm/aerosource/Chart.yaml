apiVersion: v2
name: aerosource
description: Real-time source apportionment of airborne particles
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
