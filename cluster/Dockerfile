# From the repository's root:  docker build -f cluster/Dockerfile -t vsray:0.3.0 .
# For GPU workers, add:        --build-arg BASE=rayproject/ray:2.61.0-py311-gpu
ARG BASE=rayproject/ray:2.61.0-py311
FROM ${BASE}

COPY --chown=ray:users pyproject.toml constraints.txt README.md LICENSE /tmp/vsray/
COPY --chown=ray:users vsray /tmp/vsray/vsray
RUN pip install --no-cache-dir --constraint /tmp/vsray/constraints.txt "/tmp/vsray[s3]" \
    && rm -r /tmp/vsray

ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
