# Refuses the writes of Tanzu's KubevipCPIConfig controller. The add-ons manager can still label the Secrets. Or build it
# without the block that sets up KubevipCPIConfigReconciler in addons/main.go. --feature-gate-cluster-bootstrap=false
# will not do, since it also stops the ClusterBootstrap controller, which gives new configs their owner.
#
# Put in the program's namespace and ServiceAccount. With a wrong name the policy refuses nothing, so edit one source
# and check that nothing follows. The controller then logs an error for each refused write, and keeps trying. The policy
# has not run against the program itself, so try it in a test cluster. To go back, delete it and restart the program.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: stop-original-kubevip-cpi }
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE] }
      - apiGroups: [cpi.tanzu.vmware.com]
        apiVersions: ['*']
        resources: [kubevipcpiconfigs/status]
        operations: [UPDATE]
  matchConditions:
    - name: the-add-ons-manager # Put in its namespace and ServiceAccount.
      expression: request.userInfo.username == 'system:serviceaccount:NAMESPACE:ACCOUNT'
  validations:
    - message: cdk8s-derive looks after KubevipCPIConfigs
      expression: >-
        request.resource.resource == 'secrets' &&
        (!request.name.endsWith('-kube-vip-cloud-provider-data-values') ||
        (oldObject != null && object.?data == oldObject.?data))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: stop-original-kubevip-cpi }
spec:
  policyName: stop-original-kubevip-cpi
  validationActions: [Deny]
