// Which of other programs' variables are our credentials. That depends on what the options have those programs do.
import type { Options } from '../config/resolve';
import { withhold, withholdCopiesOf } from '../environment';
import { DeriveError } from '../errors';
import { readText } from '../files/text';

/** With these, git pushes and signs. Its settings can hold a token, as a header or in a URL. */
const OF_GIT = /^(SSH_AUTH_SOCK|GIT_SSH(_COMMAND)?|GIT_SSL_(CERT|KEY)|GIT_CONFIG_(COUNT|PARAMETERS|(KEY|VALUE)_\d+))$/;

/**
 * By the field of a .sops.yaml that names a key service, the variables that open every Secret in git. Those of a
 * workload identity or a profile stay: they hold no secret, and Helm's plugins and registry helpers log in with them.
 */
const OF_KEY_SERVICES = [
  [/\bkms\b/, /^AWS_(ACCESS_KEY(_ID)?|SECRET_(ACCESS_)?KEY|SESSION_TOKEN)$/],
  [/\bgcp_kms\b/, /^GOOGLE_(CREDENTIALS|OAUTH_ACCESS_TOKEN)$/],
  [/\bazure_keyvault\b/, /^AZURE_(CLIENT_SECRET|CLIENT_CERTIFICATE_PASSWORD|PASSWORD)$/],
  [/\bhc_vault(_transit_uri)?\b/, /^VAULT_TOKEN$/],
  [/\bhckms\b/, /^HUAWEICLOUD_SDK_(AK|SK|SECURITY_TOKEN)$/],
] as const;

/** Keeps from a generator's programs what these options make a credential of ours. */
export function withholdCredentials({ repo, notifyUrl, sopsConfig, env }: Options): void {
  if (repo !== undefined) withhold((name) => OF_GIT.test(name));
  const [user, password] = /:\/\/([^/:@]*)(?::([^/]*))?@/.exec(repo ?? '')?.slice(1) ?? [];
  const login = /^https?:/i.test(repo ?? '') ? password || user : undefined;
  if (login) withhold((_, value) => value === repo);
  // The path of Flux's receiver is all that it takes to call it.
  withholdCopiesOf([env.CDK8S_DERIVE_GIT_TOKEN, login, login && decoded(login), notifyUrl]);

  const rules = sopsConfig === undefined ? '' : textOf(sopsConfig).replace(/(^|\s)#.*/g, '');
  for (const [field, variables] of OF_KEY_SERVICES) if (field.test(rules)) withhold((name) => variables.test(name));
}

function decoded(text: string): string | undefined {
  return new URLSearchParams(`text=${text.replace(/[+&]/g, encodeURIComponent)}`).get('text') ?? undefined;
}

/** A command that needs the file says what is wrong with it. */
function textOf(path: string): string {
  try {
    return readText(path);
  } catch (error) {
    if (error instanceof DeriveError) return '';
    throw error;
  }
}
