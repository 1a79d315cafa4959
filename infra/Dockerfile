# From the checkout:  docker build --file infra/Dockerfile --target fleet --tag skysweep:fleet .
# Each image holds every program that its profile starts, so it runs with no internet.
FROM python:3.11-slim-bookworm AS wheel
COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt setuptools \
    && pip wheel --no-cache-dir --no-deps --no-build-isolation --wheel-dir /wheel /source \
    && cp /source/constraints.txt /wheel

FROM python:3.11-slim-bookworm AS embedded
RUN useradd --create-home --uid 1000 skysweep
USER 1000
WORKDIR /home/skysweep
ENV PATH=/home/skysweep/venv/bin:$PATH
# The folders are made here so that volumes mounted on them belong to this user.
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    python -m venv venv && pip install --no-cache-dir -c /wheel/constraints.txt /wheel/*.whl \
    && mkdir -p .local/share && mkdir -m 700 .ray .local/share/skysweep \
    && skysweep doctor --fetch && rm -rf .cache/skysweep/conda
VOLUME /home/skysweep/.local/share/skysweep
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/healthz')"]
ENTRYPOINT ["skysweep"]
CMD ["up"]

# For a head, an ingest node or a Triton node.
FROM embedded AS fleet
ENV SKYSWEEP_PROFILE=fleet
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-cache-dir -c /wheel/constraints.txt "$(ls /wheel/*.whl)[fleet]" \
    && skysweep doctor --fetch && rm -rf .cache/skysweep/conda .cache/pip .m2
