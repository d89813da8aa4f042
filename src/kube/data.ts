/** To delete an object of one of these kinds loses what no generator can make again, or other people's objects. */
const DATA_KINDS = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
];

export function isDataKind(kindId: string): boolean {
  return DATA_KINDS.includes(kindId);
}
