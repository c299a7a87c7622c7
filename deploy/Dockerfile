# From the top of the checkout: docker build -f deploy/Dockerfile -t recallwatch .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY daemon daemon
COPY docs/reference/runbooks.md docs/reference/
RUN python -m venv /opt/recallwatch \
    && /opt/recallwatch/bin/pip install --no-cache-dir --constraint constraints.txt ".[avro,protobuf]"

FROM python:3.11-slim
RUN useradd --uid 10465 --user-group --no-create-home --shell /usr/sbin/nologin recallwatch \
    && install -d -o recallwatch -g recallwatch /var/lib/recallwatch
COPY --from=build /opt/recallwatch /opt/recallwatch
# Compiled code is cached on the volume, so that the root file system can be read-only.
ENV PATH=/opt/recallwatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/recallwatch/cache \
    RECALLWATCH_STATE_DIR=/var/lib/recallwatch/state \
    RECALLWATCH_HTTP__LISTEN=:10465
USER 10465:10465
VOLUME /var/lib/recallwatch
EXPOSE 10465
ENTRYPOINT ["recallwatch"]
CMD ["run", "--config", "/etc/recallwatch/config.yml"]
