{{- $member := list . "member" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tarn.metadata" $member | nindent 2 }}
  annotations: {{ toJson .Values.members.serviceAccountAnnotations }}
{{- if .Values.compute.enabled }}
---
# It has no rights in Kubernetes, and is there for the cloud's workload identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tarn.metadata" (list . "node") | nindent 2 }}
  annotations: {{ toJson .Values.compute.serviceAccountAnnotations }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tarn.metadata" $member | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tarn.metadata" $member | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "tarn.name" . }}-member}
subjects:
  - {kind: ServiceAccount, name: {{ include "tarn.name" . }}-member, namespace: {{ quote .Release.Namespace }}}
{{- end }}
