# Adds the plugin to Argo CD's repo server as a sidecar. The age key is mounted in that container alone.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: cdk8s-derive
          # Your build of the image. It needs cdk8s-derive on its PATH.
          image: cdk8s-derive
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - { name: SOPS_AGE_KEY_FILE, value: /etc/cdk8s-derive/age.key }
            # The AppProjects whose Applications may use the key, with commas between them.
            - { name: CDK8S_DERIVE_PROJECTS, value: cdk8s-derive-applier }
          securityContext:
            # The repo server's own user, with whom it shares a socket.
            runAsUser: 999
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: var-files, mountPath: /var/run/argocd }
            - { name: plugins, mountPath: /home/argocd/cmp-server/plugins }
            - { name: cdk8s-derive-plugin, mountPath: /home/argocd/cmp-server/config, readOnly: true }
            - { name: cdk8s-derive-age, mountPath: /etc/cdk8s-derive, readOnly: true }
            - { name: cdk8s-derive-tmp, mountPath: /tmp }
      volumes:
        - { name: cdk8s-derive-plugin, configMap: { name: cdk8s-derive-plugin } }
        - { name: cdk8s-derive-age, secret: { secretName: cdk8s-derive-age } }
        - { name: cdk8s-derive-tmp, emptyDir: {} }
