# This file is the reference for the chart's values. docs/kubernetes.md is the guide.

# Required. An image built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
# As in a pod: [{name: my-registry}].
imagePullSecrets: []

# Where the column tables are. Give one of url and existingClaim.
objectStore:
  # A bucket, such as s3://bucket/tarn.
  url: ""
  # A ReadWriteMany claim, which every member and compute pod mounts.
  existingClaim: ""
  # A Secret whose keys become variables of members and compute pods, such as AWS_ACCESS_KEY_ID.
  credentialsSecret: ""

# A Secret of your own, with the keys admin-password, cluster-secret and authorization-key. The last two need at least 16 bytes.
# Without it the chart makes one, once. Give it if a tool applies the output of `helm template`, which would make a new one each time.
existingSecret: ""

tls:
  # A Secret of type kubernetes.io/tls, for the gateways and the members. Without it each pod signs a certificate for itself.
  # Clients must use TLS either way.
  existingSecret: ""

# text or json.
logFormat: json

# Each is the same on a pod and on its service.
ports:
  sql: 5477
  http: 8477
  # Between members.
  peer: 5479
  # Of a compute pod.
  node: 5480

# For every pod and container. They meet the Pod Security Standard "restricted".
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# The Primary Cluster. The values from `resources` on are also those of `gateway` and `compute`.
members:
  # At least 3. Read the guide before you lower it.
  replicas: 3
  # Each member's volume. Kubernetes does not let these change after the install.
  storage: 100Gi
  # Empty for the default class.
  storageClassName: ""
  # The part of that volume that the cache may take.
  cacheSize: 20GiB
  # How long a member may be down before its copies are made elsewhere. It should outlast the restart of a pod.
  rebuildAfter: 5m
  # For the cloud's workload identity.
  serviceAccountAnnotations: {}

  # A member takes 60% of its limit of memory.
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 8Gi}
  # More flags, such as --allow-location=s3://open-data.
  args: []
  # More variables, mounts and volumes, as in a pod.
  env: []
  volumeMounts: []
  volumes: []
  podLabels: {}
  podAnnotations: {}
  # More fields of the pod's spec, such as nodeSelector, tolerations or priorityClassName.
  # Unless it has an affinity, members prefer separate machines and zones, and so do gateways.
  podSpec: {}

gateway:
  replicas: 2
  # The service that clients connect to.
  service:
    type: ClusterIP
    annotations: {}

  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  args: []
  env: []
  volumeMounts: []
  volumes: []
  podLabels: {}
  podAnnotations: {}
  podSpec: {}

# The pods of compute groups. Each is one node; a profile says how many make a cluster.
compute:
  # If false, nodes are processes in the leading member's pod, and no pod has any right in Kubernetes.
  enabled: true
  # For all groups together.
  maxPods: 64
  # The source of the volume for a node's cache and intermediate results, such as `ephemeral: ...`. Empty for an emptyDir.
  scratch: {}
  # The part of that volume that the cache may take.
  cacheSize: 20GiB
  serviceAccountAnnotations: {}
  # For ANALYTIC profiles, values that replace any of scratch, cacheSize, and the values from `resources` on.
  analytic: {}

  # A node takes 75% of its limit of memory, and as many cores as its limit or else its request.
  resources:
    requests: {cpu: "4", memory: 16Gi}
    limits: {memory: 16Gi}
  args: []
  env: []
  volumeMounts: []
  volumes: []
  podLabels: {}
  podAnnotations: {}
  podSpec: {}
