# Refuses the writes of Consul's GatewayClass controller. Its Gateway and route controllers go on. Or build the program
# without the block that sets up GatewayClassReconciler in internal/k8s/controller.go, or in consul-k8s
# GatewayClassController in control-plane/subcommand/inject-connect/v1controllers.go.
#
# Put in the program's namespace and ServiceAccount. With a wrong name the policy refuses nothing, so edit one source
# and check that nothing follows. The controller then logs an error for each refused write, and keeps trying. The policy
# has not run against the program itself, so try it in a test cluster. To go back, delete it and restart the program.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: stop-original-gateway-class }
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [gateway.networking.k8s.io]
        apiVersions: ['*']
        resources: [gatewayclasses, gatewayclasses/status]
        operations: [UPDATE]
  matchConditions:
    - name: consul # Put in its namespace and ServiceAccount.
      expression: request.userInfo.username == 'system:serviceaccount:NAMESPACE:ACCOUNT'
  validations:
    - message: cdk8s-derive looks after GatewayClasses
      expression: 'false'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: stop-original-gateway-class }
spec:
  policyName: stop-original-gateway-class
  validationActions: [Deny]
