{{/* The name of the installation, which starts that of each object. Pods' labels hold it with up to 18 more characters. */}}
{{- define "tarn.name" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,43}$" .Release.Name) -}}
{{- fail "the release's name must start with a letter, and have no dot and at most 44 characters" -}}
{{- end -}}
{{ .Release.Name }}
{{- end }}

{{- define "tarn.secretName" -}}
{{ .Values.existingSecret | default (printf "%s-secrets" (include "tarn.name" .)) }}
{{- end }}

{{/* These two take a list: the root, and a component. */}}
{{- define "tarn.selector" -}}
app.kubernetes.io/name: tarn
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tarn.metadata" -}}
name: {{ include "tarn.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "tarn.selector" . | nindent 2 }}
{{- end }}

{{/* The domain in which each member has a name. */}}
{{- define "tarn.domain" -}}
{{ include "tarn.name" . }}-member.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The first three members, which found the cluster and tell of the rest. It takes a list: the root, and a port. */}}
{{- define "tarn.founders" -}}
{{- range $i := until 3 -}}
{{ if $i }},{{ end }}{{ include "tarn.name" (first $) }}-member-{{ $i }}.{{ include "tarn.domain" (first $) }}:{{ last $ }}
{{- end -}}
{{- end }}

{{- define "tarn.objectStore" -}}
{{- with .Values.objectStore -}}
{{- if eq (empty .url) (empty .existingClaim) -}}
{{- fail "give one of objectStore.url and objectStore.existingClaim" -}}
{{- end -}}
{{ .url | default "file:///var/lib/tarn-objects" | replace "$" "$$" }}
{{- end -}}
{{- end }}

{{/*
A pod's metadata and spec. It takes a dict:
  root        the root
  component   member, gateway or node, which also names the container
  values      the component's values
  own         the component's own part: annotations, spec, container, args, env, volumeMounts and volumes
To that it adds what components share, and then what the values ask for.
*/}}
{{- define "tarn.pod" -}}
{{- $all := .root.Values -}}
{{- $selector := include "tarn.selector" (list .root .component) | fromYaml -}}
{{- $own := .own -}}
{{- $store := ternary dict $all.objectStore (eq .component "gateway") -}}
{{- $certificate := ternary "" $all.tls.existingSecret (eq .component "node") -}}
metadata:
  labels:
    {{- merge dict $selector (.values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations:
    {{- merge dict ($own.annotations | default dict) (.values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  {{- $spec := merge (dict "enableServiceLinks" false "securityContext" $all.podSecurityContext "imagePullSecrets" $all.imagePullSecrets) $own.spec }}
  {{- if ne .component "node" }}
  {{- $apart := list }}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  {{- $apart = append $apart (dict "weight" 100 "podAffinityTerm" (dict "topologyKey" . "labelSelector" (dict "matchLabels" $selector))) }}
  {{- end }}
  {{- $_ := set $spec "affinity" (dict "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $apart)) }}
  {{- end }}
  {{- range $field, $value := .values.podSpec }}
  {{- if has $field (list "containers" "volumes") }}{{ fail (printf "podSpec cannot have %s" $field) }}{{ end }}
  {{- $_ := set $spec $field $value }}
  {{- end }}
  {{- toYaml $spec | nindent 2 }}
  containers:
    - name: {{ .component }}
      image: {{ required "image must name an image that was built from deploy/Dockerfile" $all.image | quote }}
      imagePullPolicy: {{ $all.imagePullPolicy }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext: {{ toJson $all.securityContext }}
      resources: {{ toJson .values.resources }}
      {{- toYaml $own.container | nindent 6 }}
      args:
        {{- toYaml $own.args | nindent 8 }}
        {{- if $certificate }}
        - --tls-cert=/etc/tarn/tls/tls.crt
        - --tls-key=/etc/tarn/tls/tls.key
        {{- end }}
        {{- range .values.args }}
        - {{ quote . }}
        {{- end }}
      {{- with $store.credentialsSecret }}
      envFrom:
        - secretRef: {name: {{ quote . }}}
      {{- end }}
      env:
        - name: TARN_CLUSTER_SECRET
          valueFrom:
            secretKeyRef: {name: {{ include "tarn.secretName" .root | quote }}, key: cluster-secret}
        {{- with concat ($own.env | default list) (.values.env | default list) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumeMounts:
        - {name: data, mountPath: /var/lib/tarn}
        - {name: tmp, mountPath: /tmp}
        {{- if $store.existingClaim }}
        - {name: objects, mountPath: /var/lib/tarn-objects}
        {{- end }}
        {{- if $certificate }}
        - {name: tls, mountPath: /etc/tarn/tls, readOnly: true}
        {{- end }}
        {{- with concat ($own.volumeMounts | default list) (.values.volumeMounts | default list) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- with $store.existingClaim }}
    - name: objects
      persistentVolumeClaim: {claimName: {{ quote . }}}
    {{- end }}
    {{- with $certificate }}
    - name: tls
      secret: {secretName: {{ quote . }}, defaultMode: 0440}
    {{- end }}
    {{- with concat $own.volumes (.values.volumes | default list) }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* It takes a list: the root, and a component. */}}
{{- define "tarn.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tarn.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tarn.selector" . | nindent 6 }}
{{- end }}
