# `longhold serve` in a container: see docs/page.md. UNTRIED: this file has never been built.

# hnswlib has no wheels, so this stage has a compiler. The build must not assume the builder's CPU.
FROM python:3.14-bookworm AS build
ENV HNSWLIB_NO_NATIVE=1 HF_HOME=/opt/models
RUN python -m venv /opt/longhold
COPY . /source
RUN /opt/longhold/bin/pip install --no-cache-dir "/source[postgresql]"
RUN /opt/longhold/bin/longhold fetch-model

FROM python:3.14-slim-bookworm
RUN useradd --create-home --uid 1000 longhold && install -d -m 700 -o longhold -g longhold /data
COPY --from=build /opt/longhold /opt/longhold
COPY --from=build --chown=longhold:longhold /opt/models /opt/models
ENV PATH=/opt/longhold/bin:$PATH HF_HOME=/opt/models LONGHOLD_STORE=/data/store
USER longhold
VOLUME /data
EXPOSE 8411
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8411/health')"]
ENTRYPOINT ["longhold"]
# This speaks plain HTTP, so publish the port on loopback only, or to a proxy that adds TLS.
CMD ["serve", "--host", "0.0.0.0", "--behind-proxy", "--runtime", "in-process"]
