# Built from deploy/console.Containerfile. Routers run it too.
image: keepwarm:0.1.0
imagePullPolicy: IfNotPresent
# Names of Secrets. Those for services' pods must also be in the services' namespaces.
imagePullSecrets: []

# PostgreSQL 15 or later: postgres://USER:PASSWORD@HOST/NAME. Give the URL, or a Secret that holds
# it under `key`. A pooler in between must be in session mode.
database: {url: "", existingSecret: "", key: url}
# A Redis that no service shares, with maxmemory-policy noeviction: redis://:PASSWORD@HOST:6379/0
broker: {url: "", existingSecret: "", key: url}
# Every service's secrets are derived from this. Without a Secret of yours, the chart makes one at
# the first install and never changes or deletes it.
secretKey: {existingSecret: "", key: secret-key}

# The console's address in a browser, such as https://keepwarm.example.com.
publicUrl: ""
# Other names that it is called by. Those of its Service are always allowed.
allowedHosts: []
service: {type: ClusterIP, port: 8000, annotations: {}}
# For the host of publicUrl.
ingress: {enabled: false, className: "", tlsSecret: "", annotations: {}}

# This cluster, as the console's first region.
region:
  name: cluster
  title: This cluster
  # Where the default VPC's services run. Left empty, it is RELEASE-services.
  namespace: ""
  # The region's settings, as the REST API takes them. Each upgrade applies those given here.
  settings: {}
# The namespaces of other VPCs. The console may act in these too.
otherNamespaces: []
# Turn it off for namespaces that exist already. Uninstalling deletes none.
createNamespaces: true
rbac:
  create: true
  # Lets the fit check count what other programs' pods request.
  listAllPods: false

web:
  replicas: 2
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
worker:
  replicas: 2
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
beat:
  resources: {requests: {cpu: 10m, memory: 128Mi}, limits: {memory: 512Mi}}

# The rest is for all the console's pods.
# By name, such as HF_TOKEN or KEEPWARM_MODEL_ROOTS. They are kept in a Secret.
env: {}
envFrom: []
volumes: []
volumeMounts: []
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
