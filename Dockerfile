# Python 3.11 is the version on which constraints.txt was pinned and tested.
FROM python:3.11-slim-trixie AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY models models
COPY services services
COPY stan stan
RUN python -m venv /opt/aerosource \
    && /opt/aerosource/bin/pip install --no-cache-dir --constraint constraints.txt '.[stream]'

FROM python:3.11-slim-trixie
RUN groupadd --gid 10001 aerosource \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/aerosource --no-log-init aerosource \
    && install --directory --owner 10001 --group 10001 /var/lib/aerosource
COPY --from=build /opt/aerosource /opt/aerosource
# numba compiles for the processor it finds, so its cache cannot be built into the image. It goes to the home
# folder if that can be written. It is not sent to /tmp, which some engines share with the host's other users.
ENV PATH=/opt/aerosource/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/aerosource
ENTRYPOINT ["aerosource"]
CMD ["--help"]
