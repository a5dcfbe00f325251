# Three images. Build one from the repository's root:
#   docker build -f docker/Dockerfile --target cpu|cuda|rapids -t gpurec:TARGET .
# The CUDA libraries come as wheels and the driver from the host, so all share one base.
FROM python:3.12-slim AS base
RUN useradd --uid 10001 --no-create-home gpurec
# Kernels are compiled while the image is built, for any processor with AVX2.
ENV PATH=/opt/gpurec/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/opt/gpurec/kernels \
    NUMBA_CPU_NAME=x86-64-v3 \
    NUMBA_CPU_FEATURES=""
WORKDIR /work
ENTRYPOINT ["gpurec"]
CMD ["--help"]

FROM base AS cpu
RUN --mount=type=bind,target=/source sh /source/docker/install.sh /opt/gpurec dask
ENV GPUREC_DEVICE=cpu
USER 10001

FROM base AS cuda
RUN --mount=type=bind,target=/source sh /source/docker/install.sh /opt/gpurec dask,cuda13
ENV GPUREC_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility CUPY_CACHE_IN_MEMORY=1
USER 10001

FROM base AS rapids
RUN --mount=type=bind,target=/source sh /source/docker/install.sh /opt/gpurec dask,rapids
ENV GPUREC_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility CUPY_CACHE_IN_MEMORY=1
USER 10001
