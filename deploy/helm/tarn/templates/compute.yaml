{{/* It takes a list: the root, and the values of a type of node. */}}
{{- define "tarn.node" -}}
spec:
  serviceAccountName: {{ include "tarn.name" (first .) }}-node
args:
  - --cache-size={{ (last .).cacheSize }}
  - --log-format={{ (first .).Values.logFormat }}
container:
  ports:
    - {name: node, containerPort: {{ (first .).Values.ports.node }}}
volumes:
  - {{ merge (dict "name" "data") ((last .).scratch | default (dict "emptyDir" dict)) | toJson }}
{{- end -}}

{{- define "tarn.nodeTemplates" -}}
{{- $analytic := deepCopy .Values.compute -}}
{{- range $name, $value := .Values.compute.analytic }}{{ $_ := set $analytic $name $value }}{{ end -}}
{{- range $type, $values := dict "standard" .Values.compute "analytic" $analytic }}
{{ $type }}.yaml: |
  apiVersion: v1
  kind: Pod
  {{- include "tarn.pod" (dict "root" $ "component" "node" "values" $values "own" (include "tarn.node" (list $ $values) | fromYaml)) | nindent 2 }}
{{- end }}
{{- end -}}

{{- if .Values.compute.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tarn.metadata" (list . "node") | nindent 2 }}
data:
  {{- include "tarn.nodeTemplates" . | trim | nindent 2 }}
{{- end }}
