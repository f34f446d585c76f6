{{- define "vipam.rules" -}}
- apiGroups: [""]
  apiVersions: [v1]
  resources: [services]
  operations: [CREATE, UPDATE]
{{- /* A write to the status can change annotations and labels too. */}}
- apiGroups: [""]
  apiVersions: [v1]
  resources: [services/status]
  operations: [UPDATE]
{{- end }}

{{/* The classes that the settings serve, in JSON. "" and "default" stand for none. */}}
{{- define "vipam.classes" -}}
{{- $classes := list "kube-vip.io/kube-vip-class" -}}
{{- if kindIs "slice" .classes }}
{{- $classes = list }}
{{- range .classes }}{{ $classes = append $classes (toString . | trim) }}{{ end }}
{{- end }}
{{- if or (kindIs "invalid" .classless) (include "vipam.isTrue" .classless) }}
{{- $classes = concat $classes (list "" "default") }}
{{- end -}}
{{ toJson $classes }}
{{- end }}

{{/* CEL: whether the Service with the metadata of .of and the spec of .specOf is one that vipam serves. */}}
{{- define "vipam.served" -}}
({{ .specOf }}.?spec.?type.orValue("") == "LoadBalancer" &&
 {{ .specOf }}.spec.?loadBalancerClass.orValue("") in {{ include "vipam.classes" .settings }} &&
 {{ .of }}.metadata.?annotations[?"kube-vip.io/ignore"].orValue("") != "true")
{{- end }}

{{/*
Sends the policy only what it must see, so that an outage stops nothing else.
These must let through all that `is_routine` in src/input/request.rs does not; e2e-tests/tests/cluster/conditions.rs checks that.
*/}}
{{- define "vipam.matchConditions" -}}
{{- /* The API server discards the spec that a write to the status carries, so the stored one counts. */ -}}
{{- $isStatus := `request.?subResource.orValue("") == "status"` -}}
{{- $kept := printf "(%s ? oldObject : object)" $isStatus -}}
{{- $annotations := .Files.Get "annotations.yaml" | fromYaml -}}
{{- $read := $annotations.own -}}
{{- if or (kindIs "invalid" .Values.settings.peerAnnotations) (include "vipam.isTrue" .Values.settings.peerAnnotations) }}
{{- $read = concat $read $annotations.peers }}
{{- end -}}
- name: served
  expression: |-
    {{- include "vipam.served" (dict "of" "object" "specOf" $kept "settings" .Values.settings) | nindent 4 }} ||
    (oldObject != null && {{ $kept }}.?spec.?type.orValue("") != "LoadBalancer" &&
    {{- include "vipam.served" (dict "of" "oldObject" "specOf" "oldObject" "settings" .Values.settings) | nindent 5 }})
{{- /* A Service that lacks its annotation or label, or has a lease name that kube-vip refuses, catches up on any update but kube-vip's own and a finalizer's removal. */}}
- name: needs-a-decision
  expression: |-
    oldObject == null ||
    {{ toJson $read }}.exists(key,
      object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]) ||
    object.metadata.?labels[?"cluster.x-k8s.io/cluster-name"] != oldObject.metadata.?labels[?"cluster.x-k8s.io/cluster-name"] ||
    !({{ $isStatus }}) && (
    {{- range list "type" "loadBalancerClass" "loadBalancerIP" "externalIPs" "ipFamilyPolicy" "externalTrafficPolicy" }}
    object.spec.?{{ . }} != oldObject.spec.?{{ . }} ||
    {{- end }}
    {{- /* A new annotation that looks like a misspelling of ours is sent for its warning. */}}
    object.metadata.?annotations.orValue({}).exists(key, !(key in oldObject.metadata.?annotations.orValue({})) &&
      key.matches("(?i)^vipam|^kube.?vip[^/]*/load.?balancer.?ips?$")) ||
    {{- /* So is a new label that has the name of an annotation. */}}
    object.metadata.?labels.orValue({}).exists(key, !(key in oldObject.metadata.?labels.orValue({})) &&
      key in {{ append (without $read "vipam.io/written") "kube-vip.io/serviceInterface" | toJson }}) ||
    object.spec.?ports.orValue([]).map(p, [p.?port, p.?protocol]) != oldObject.spec.?ports.orValue([]).map(p, [p.?port, p.?protocol]) ||
    (object.spec.?externalTrafficPolicy.orValue("") == "Local" && object.spec.?selector != oldObject.spec.?selector) ||
    (!has(oldObject.metadata.deletionTimestamp) &&
     (object.metadata.?annotations[?"kube-vip.io/loadbalancerIPs"].orValue("").trim() == "" ||
      object.metadata.?annotations[?"vipam.io/reassign"].hasValue() ||
      (object.spec.?externalTrafficPolicy.orValue("") == "Local" &&
       object.metadata.?annotations[?"kube-vip.io/leaseName"].orValue("") != "") ||
      object.metadata.?labels.?implementation.orValue("") != "kube-vip" ||
      object.metadata.?labels[?"ipam-address"].hasValue()) &&
     (object.metadata.?labels.?implementation != oldObject.metadata.?labels.?implementation ||
      (size(object.metadata.?finalizers.orValue([])) >= size(oldObject.metadata.?finalizers.orValue([])) &&
       ["kube-vip.io/vipHost", "kube-vip.io/hwaddr", "kube-vip.io/requestedIP", "kube-vip.io/active-endpoint",
        "kube-vip.io/active-endpoint-ipv6", "kube-vip.io/egress-nftables-table"].all(key,
         object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key])))))
{{- end }}

{{/* "true" unless the second policy is turned off. `helm upgrade --reuse-values` leaves a new value unset. */}}
{{- define "vipam.rechecks" -}}
{{ if ne (toString .Values.kubewarden.recheck) "false" }}true{{ end }}
{{- end }}

{{/* An older module would refuse a setting that is new to it, and so stop the policy-server with every policy on it. */}}
{{- define "vipam.module" -}}
{{- $module := required "module is empty: install the chart that `make publish` pushes, or name the module" .Values.module -}}
{{- $version := regexFind `:v[0-9]+\.[0-9]+\.[0-9]+$` $module | trimPrefix ":" -}}
{{- if and $version (semverCompare (print "<" .Chart.AppVersion) $version) }}
{{- fail (printf "module is %s, and this chart needs v%s: remove module from your values, and use --reset-then-reuse-values in place of --reuse-values" $version .Chart.AppVersion) }}
{{- end -}}
{{ $module }}
{{- end }}

{{/* What both of Kubewarden's policies have in their spec. Takes (list $ server isRecheck). */}}
{{- define "vipam.policySpec" -}}
{{- $root := index . 0 }}{{ $values := $root.Values -}}
{{- $isRecheck := index . 2 }}{{ $guards := and (not $isRecheck) (include "vipam.guardsClusterIPs" $root) -}}
module: {{ include "vipam.module" $root | quote }}
policyServer: {{ index . 1 | quote }}
mode: protect
failurePolicy: Fail
timeoutEvalSeconds: {{ $values.kubewarden.timeoutEvalSeconds }}
timeoutSeconds: {{ add $values.kubewarden.timeoutEvalSeconds 2 }}
contextAwareResources:
  - {apiVersion: v1, kind: Service}
  {{- if include "vipam.readsNamespaces" $root }}
  - {apiVersion: v1, kind: Namespace}
  {{- end }}
  {{- if or $values.settings.configMap (include "vipam.memory" $root) }}
  - {apiVersion: v1, kind: ConfigMap}
  {{- end }}
  {{- if or $isRecheck $guards (include "vipam.isTrue" $values.settings.checkIPAddresses) }}
  - {apiVersion: networking.k8s.io/v1, kind: IPAddress}
  {{- end }}
  {{- if $guards }}
  - {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR}
  {{- end }}
{{- end }}
