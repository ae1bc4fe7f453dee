"""The questions that a network is asked, each answered in sentences, tables and figures."""
