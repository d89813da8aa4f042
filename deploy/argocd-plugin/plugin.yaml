# An Argo CD config management plugin. It has no "discover" rule, so an Application has to name it.
# It refuses one whose project is not in CDK8S_DERIVE_PROJECTS.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: cdk8s-derive
spec:
  generate:
    command: [cdk8s-derive, decrypt, .]
