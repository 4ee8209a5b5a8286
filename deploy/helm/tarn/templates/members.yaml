{{- define "tarn.member" -}}
{{- $name := include "tarn.name" . -}}
{{- $ports := .Values.ports -}}
{{- if .Values.compute.enabled }}
annotations:
  # A member reads the templates as it starts.
  tarn/node-templates: {{ include "tarn.nodeTemplates" . | sha256sum | quote }}
{{- end }}
spec:
  serviceAccountName: {{ $name }}-member
  automountServiceAccountToken: {{ .Values.compute.enabled }}
  terminationGracePeriodSeconds: 60
args:
  - serve
  - --data=/var/lib/tarn/data
  - {{ printf "--object-store=%s" (include "tarn.objectStore" .) | quote }}
  - --cache-size={{ .Values.members.cacheSize }}
  - --authorization-key=/etc/tarn/keys/authorization-key
  - --log-format={{ .Values.logFormat }}
  - --require-tls
  - --listen=0.0.0.0:{{ $ports.sql }}
  - --http=0.0.0.0:{{ $ports.http }}
  - --peer-listen=0.0.0.0:{{ $ports.peer }}
  - --peer-advertise=$(POD_NAME).{{ include "tarn.domain" . }}:{{ $ports.peer }}
  - --peers={{ include "tarn.founders" (list . $ports.peer) }}
  - --rebuild-after={{ .Values.members.rebuildAfter }}
  {{- if .Values.compute.enabled }}
  - --kubernetes-pod=/etc/tarn/nodes/standard.yaml
  - --kubernetes-analytic-pod=/etc/tarn/nodes/analytic.yaml
  - --kubernetes-access=/var/run/secrets/kubernetes.io/serviceaccount
  - --kubernetes-installation={{ $name }}
  - --kubernetes-owner=$(POD_NAME)/$(POD_UID)
  - --kubernetes-max-pods={{ .Values.compute.maxPods | int }}
  {{- end }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_UID
    valueFrom: {fieldRef: {fieldPath: metadata.uid}}
  - name: TARN_ADMIN_PASSWORD
    valueFrom:
      secretKeyRef: {name: {{ include "tarn.secretName" . | quote }}, key: admin-password}
container:
  ports:
    - {name: sql, containerPort: {{ $ports.sql }}}
    - {name: http, containerPort: {{ $ports.http }}}
    - {name: peer, containerPort: {{ $ports.peer }}}
  # The HTTP port opens once the member has found the others and recovered. No restart would hasten that, so it has a day.
  startupProbe:
    httpGet: {path: /health/live, port: http, scheme: HTTPS}
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 43200
  # This one does not depend on the other members, so that the loss of a majority restarts none.
  livenessProbe:
    httpGet: {path: /health/live, port: http, scheme: HTTPS}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 30
  readinessProbe:
    httpGet: {path: /health/ready, port: http, scheme: HTTPS}
    periodSeconds: 2
    timeoutSeconds: 5
volumeMounts:
  - {name: keys, mountPath: /etc/tarn/keys, readOnly: true}
  {{- if .Values.compute.enabled }}
  - {name: nodes, mountPath: /etc/tarn/nodes, readOnly: true}
  {{- end }}
volumes:
  - name: keys
    secret:
      secretName: {{ include "tarn.secretName" . | quote }}
      items: [{key: authorization-key, path: authorization-key}]
      defaultMode: 0440
  {{- if .Values.compute.enabled }}
  - name: nodes
    configMap: {name: {{ $name }}-node}
  {{- end }}
{{- end -}}

{{- $member := list . "member" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tarn.metadata" $member | nindent 2 }}
spec:
  replicas: {{ .Values.members.replicas }}
  serviceName: {{ include "tarn.name" . }}-member
  # No member is ready until the cluster has formed, so none may wait for another to be. Updates still go one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "tarn.selector" $member | nindent 6 }}
  template:
    {{- include "tarn.pod" (dict "root" . "component" "member" "values" .Values.members "own" (include "tarn.member" . | fromYaml)) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.members.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.members.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tarn.metadata" $member | nindent 2 }}
spec:
  clusterIP: None
  # Members must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "tarn.selector" $member | nindent 4 }}
  ports:
    - {name: sql, port: {{ .Values.ports.sql }}}
    - {name: http, port: {{ .Values.ports.http }}}
    - {name: peer, port: {{ .Values.ports.peer }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tarn.metadata" (list . "http") | nindent 2 }}
spec:
  # A session of the console lives on one member.
  sessionAffinity: ClientIP
  selector:
    {{- include "tarn.selector" $member | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.ports.http }}, appProtocol: https}
---
{{ include "tarn.disruptionBudget" $member }}
