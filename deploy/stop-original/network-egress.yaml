# Refuses the writes of NetBird's NetworkEgress controller. The operator's forwarder, which writes EndpointSlices and a
# ConfigMap, goes on. Or build the operator without the block that sets up NetworkEgressReconciler in cmd/main.go.
#
# Put in the program's namespace and ServiceAccount. With a wrong name the policy refuses nothing, so edit one source
# and check that nothing follows. The controller then logs an error for each refused write, and keeps trying. The policy
# has not run against the program itself, so try it in a test cluster. To go back, delete it and restart the program.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: stop-original-network-egress }
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE] }
      - { apiGroups: [netbird.io], apiVersions: ['*'], resources: [networkegresses/status], operations: [UPDATE] }
  matchConditions:
    - name: the-operator # Put in its namespace and ServiceAccount.
      expression: request.userInfo.username == 'system:serviceaccount:NAMESPACE:ACCOUNT'
  validations:
    - message: cdk8s-derive looks after NetworkEgresses
      expression: >-
        request.resource.resource == 'services' &&
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'NetworkEgress')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: stop-original-network-egress }
spec:
  policyName: stop-original-network-egress
  validationActions: [Deny]
