# From the repository's root:
#   docker build -f cluster/Dockerfile -t vsray:0.3.0 .
#   docker build -f cluster/Dockerfile -t vsray:0.3.0-gpu --build-arg DEVICE=gpu .
ARG DEVICE=cpu
FROM rayproject/ray:2.61.0-py311-${DEVICE}
ARG DEVICE

COPY --chown=ray:users pyproject.toml constraints.txt README.md LICENSE /tmp/vsray/
COPY --chown=ray:users vsray /tmp/vsray/vsray
# The usual torch brings gigabytes of CUDA. uv knows where PyTorch keeps the build without it.
RUN pip install --no-cache-dir uv \
    && if [ "$DEVICE" = cpu ]; then export UV_TORCH_BACKEND=cpu; fi \
    && uv pip install --no-cache --compile-bytecode --python "$(command -v python)" \
        --constraint /tmp/vsray/constraints.txt "/tmp/vsray[s3]" \
    && rm -r /tmp/vsray
# The build fails unless torch has CUDA in the GPU image, and only there.
RUN python -c "import torch; assert bool(torch.version.cuda) == ('$DEVICE' == 'gpu')"

ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
