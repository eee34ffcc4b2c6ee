# Any Debian-like image with libstdc++, and a `python` of 3.11 or later that has venv. See docs/deploying.md.
ARG BASE=docker.io/library/python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
# The dependencies come first, so that a change to dagcue's own code does not install them again.
COPY setup.cfg constraints.txt deploy/requirements.py ./
# Such as postgres,s3. Other packages, such as a SQL source's driver, go in PACKAGES.
ARG EXTRAS=postgres
ARG PACKAGES=
# The optional secret is a pip.conf, for a private index. It is not stored in any layer.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    python requirements.py "${EXTRAS}" > requirements.txt \
    && python -m venv /opt/dagcue \
    && /opt/dagcue/bin/pip install --no-cache-dir --constraint constraints.txt \
        --requirement requirements.txt ${PACKAGES}
COPY . .
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    /opt/dagcue/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE}
RUN groupadd --gid 10001 dagcue \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/dagcue dagcue \
    && install --directory --owner 10001 --group 10001 /var/lib/dagcue
COPY --from=build /opt/dagcue /opt/dagcue
ENV PATH=/opt/dagcue/bin:$PATH
USER 10001:10001
# With no DAGCUE_DATABASE, the SQLite file is under this folder: mount a volume on it.
WORKDIR /var/lib/dagcue
# A base that lacks a shared library fails here, and not when it is deployed.
RUN python -c "import dagcue.app"
EXPOSE 8750
# Plain urlopen would send even this request to the container's HTTP_PROXY.
HEALTHCHECK --interval=15s --timeout=10s --start-period=600s \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8750/readyz', timeout=8)"]
ENTRYPOINT ["dagcue"]
CMD ["serve", "--host", "0.0.0.0"]
