# docker build -t kiln .                          the daemon, with nvcc 13 and NVRTC 13 and 12.9
# docker build -t kiln-bundle --target bundle .   precompiled kernels, and no compiler
# docs/guides/deployment.md tells how to run them.

# Debian 12 or Ubuntu 24.04, which are what ./dev can install packages on.
ARG BASE=debian:12-slim

FROM ${BASE} AS package
WORKDIR /kiln
COPY . .
RUN ./dev package

FROM ${BASE} AS toolkits
RUN apt-get update -qq && apt-get install -qq --no-install-recommends python3-pip
# The pins are those in ./dev. Of the wheels, Kiln uses only the headers, NVRTC, the linker and nvcc's steps.
COPY dev /pins
RUN python3 -m pip install --quiet --no-cache-dir --no-compile --no-deps --only-binary :all: \
      --root-user-action ignore --target /wheels \
      $(sed -n '/^readonly cuda_1[23]_wheels/,/^)/p' /pins | grep -oE 'nvidia-[a-z0-9-]+==[0-9.]+') \
 && find /wheels -type f ! -path '*/include/*' ! -ipath '*.dist-info/*licen[cs]e*' \
      ! -name 'libnvrtc.so.*' ! -name 'libnvrtc-builtins.so.*' ! -name 'libdevice*' \
      ! -name 'libnvJitLink.so.*' ! -name libcudadevrt.a \
      ! -path '*/cu13/bin/nvcc*' ! -path '*/cu13/bin/ptxas' ! -path '*/cu13/nvvm/bin/cicc' -delete \
 && find /wheels -type d -empty -delete

FROM ${BASE} AS runtime
COPY --from=package /kiln/build/packages/*.deb /packages/
RUN groupadd --gid 10001 kiln \
 && useradd --uid 10001 --gid kiln --home-dir /nonexistent --shell /usr/sbin/nologin kiln \
 && apt-get update -qq && apt-get install -qq --no-install-recommends /packages/*.deb \
 && apt-get clean && rm -rf /packages /var/lib/apt/lists/* \
 && install -d -o kiln -g kiln -m 711 /run/kiln \
 && install -d -o kiln -g kiln -m 700 /var/cache/kiln
ENV KILN_SOCKET=/run/kiln/kiln.sock KILN_CACHE_DIR=/var/cache/kiln
# A number, so that Kubernetes can see that it is not root.
USER 10001:10001
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["kiln", "ping"]
ENTRYPOINT ["kilnd"]

FROM runtime AS compiler
USER root
RUN apt-get update -qq && apt-get install -qq --no-install-recommends g++ \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
USER 10001:10001
COPY --from=toolkits /wheels /usr/share/kiln/toolkits/wheels

# Your own kernels take this stage's place: --build-context library=DIR
FROM scratch AS library
WORKDIR /

FROM compiler AS warm
ARG TARGETS=sm_75,sm_80,sm_86,sm_87,sm_89,sm_90a,sm_100f,sm_110f,sm_120f,compute_120
ARG TOOLCHAIN=
COPY --from=library --chown=kiln:kiln / /library
RUN export KILN_LIBRARY=/library && kilnd --detach \
 && kiln warm --all --target "${TARGETS}" ${TOOLCHAIN:+--toolchain "${TOOLCHAIN}"} \
      --output /tmp/kernels.bundle \
 && kiln stop

FROM runtime AS bundle
COPY --from=warm /tmp/kernels.bundle /usr/share/kiln/kernels.bundle
VOLUME /run/kiln /var/cache/kiln
ENTRYPOINT ["kilnd", "--bundle", "/usr/share/kiln/kernels.bundle", "--no-compile"]

# Last, and so the default.
FROM compiler AS daemon
VOLUME /run/kiln /var/cache/kiln
