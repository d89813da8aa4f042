// What the tests of client certificates ask to have issued.
import { readAuthority } from '../../src/generators/kubeconfig-generator/certificates';

export const NOT_AFTER = new Date('2048-01-02T03:04:05Z');
const subject = { user: 'blue', groups: ['ops', 'viewers'] };
export const profileOf = (authority, rest = {}) => ({
  subject,
  authority: readAuthority(authority.certificate),
  keyAlgorithm: 'ECDSA-P256' as const,
  ...rest,
});
