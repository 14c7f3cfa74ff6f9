# The console and the routers. From the repository's root:
#   docker build -f deploy/console.Containerfile -t keepwarm:0.1.0 .
ARG BASE=docker.io/library/python:3.14-slim

FROM $BASE AS build
WORKDIR /source
RUN python3 -m venv /opt/keepwarm
COPY requirements.txt ./
RUN /opt/keepwarm/bin/pip install --no-cache-dir --require-hashes --requirement requirements.txt
COPY . ./
# The files keep the checkout's modes, which may shut out other users.
RUN /opt/keepwarm/bin/pip install --no-cache-dir --no-deps . && chmod -R a+rX /opt/keepwarm

FROM $BASE
COPY --from=build /opt/keepwarm /opt/keepwarm
ENV PATH=/opt/keepwarm/bin:$PATH HOME=/tmp KEEPWARM_HOST=0.0.0.0
USER 10001:10001
EXPOSE 8000
CMD ["keepwarm", "part", "web"]
