{{- define "tarn.gateway" -}}
spec:
  automountServiceAccountToken: false
args:
  - gateway
  - --data=/var/lib/tarn/data
  - --log-format={{ .Values.logFormat }}
  - --require-tls
  - --listen=0.0.0.0:{{ .Values.ports.sql }}
  - --members={{ include "tarn.founders" (list . .Values.ports.sql) }}
container:
  ports:
    - {name: sql, containerPort: {{ .Values.ports.sql }}}
  # A gateway without members is still ready: it holds a connection for them, or says why it cannot.
  readinessProbe:
    tcpSocket: {port: sql}
    periodSeconds: 2
volumes:
  - {name: data, emptyDir: {}}
{{- end -}}

{{- $gateway := list . "gateway" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tarn.metadata" $gateway | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels:
      {{- include "tarn.selector" $gateway | nindent 6 }}
  template:
    {{- include "tarn.pod" (dict "root" . "component" "gateway" "values" .Values.gateway "own" (include "tarn.gateway" . | fromYaml)) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tarn.metadata" $gateway | nindent 2 }}
  annotations: {{ toJson .Values.gateway.service.annotations }}
spec:
  type: {{ .Values.gateway.service.type }}
  # A cancel request is a new connection, and must reach the gateway that has its session.
  sessionAffinity: ClientIP
  selector:
    {{- include "tarn.selector" $gateway | nindent 4 }}
  ports:
    - {name: sql, port: {{ .Values.ports.sql }}}
---
{{ include "tarn.disruptionBudget" $gateway }}
