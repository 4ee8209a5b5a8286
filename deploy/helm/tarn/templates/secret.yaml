{{- if not .Values.existingSecret -}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "tarn.secretName" .)).data | default dict -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tarn.metadata" (list . "secrets") | nindent 2 }}
  annotations:
    # The members' volumes outlast an uninstall, and need these.
    helm.sh/resource-policy: keep
data:
  {{- range list "admin-password" "cluster-secret" "authorization-key" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 32 | b64enc) | quote }}
  {{- end }}
{{- end }}
