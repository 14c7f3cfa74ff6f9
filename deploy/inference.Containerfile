# Inference pods and embedders. From the repository's root:
#   docker build -f deploy/inference.Containerfile -t keepwarm-inference:0.1.0 .
# For pods without GPUs, tag it keepwarm-inference-cpu:0.1.0 and add:
#   --build-arg BASE=docker.io/vllm/vllm-openai-cpu:v0.32.0
ARG BASE=docker.io/vllm/vllm-openai:v0.32.0

FROM $BASE
USER root
COPY inference /opt/keepwarm/inference
WORKDIR /opt/keepwarm
# At the versions of the engine's lock. Its hashes would demand one for all that the base has.
RUN grep -o '^[^ #]*==[^ ]*' inference/locks/cuda.txt >/tmp/versions.txt \
    && uv pip install --no-cache --system --python python3 \
        --requirement inference/locks/pod.in --constraint /tmp/versions.txt \
    && rm /tmp/versions.txt \
    && python3 -c 'import inference.launcher' \
    && chmod -R a+rX /opt/keepwarm
# torch asks for the user's name, and this user has no entry in /etc/passwd.
ENV PYTHONPATH=/opt/keepwarm HOME=/tmp USER=keepwarm
USER 10001:10001
ENTRYPOINT []
CMD ["python3", "-m", "inference.launcher"]
