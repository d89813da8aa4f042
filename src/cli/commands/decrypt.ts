// This runs inside Argo CD, in a checkout that others write to. A config file is code, so none is ever loaded.
import type { Command } from 'commander';
import { variableOf } from '../../config/options';
import { DeriveError } from '../../errors';
import { largeIntegerIn } from '../../kube/checks/large-integers';
import { displayName, type KubeObject } from '../../kube/objects';
import { counted, printable } from '../../report/text';
import { decryptDirectory } from '../../secrets/decrypt-directory';
import { loadEncryption } from '../../secrets/encryption';
import { checkPluginAccess, PROJECTS_VARIABLE } from '../../secrets/plugin-access';
import { printJson } from '../terminal';

interface Flags {
  readonly ageKeyFile?: string;
  readonly sopsConfig?: string;
  readonly json?: boolean;
}

const EXAMPLES = `
Examples:
  cdk8s-derive decrypt dist --age-key-file age.key | kubectl apply --server-side -f -
  SOPS_AGE_KEY_FILE=age.key cdk8s-derive decrypt dist/shop`;

export function define(command: Command): void {
  command
    .description(
      'Prints all the manifests in a directory, with the Secrets IN CLEAR. If one file cannot be read, it prints ' +
        'none. It follows no symbolic link and loads no config file. ' +
        `As Argo CD's plugin, it serves only the projects in ${PROJECTS_VARIABLE}.`,
    )
    .argument('<dir>', 'the output directory, or a folder in it')
    .option('--age-key-file <file>', 'age identities (default: SOPS_AGE_KEY_FILE and SOPS_AGE_KEY)')
    .option('--sops-config <file>', 'a .sops.yaml that names the other keys that sops may use')
    .option('--json', 'print one List as JSON')
    .addHelpText('after', EXAMPLES);

  command.action(async (directory: string, { ageKeyFile, sopsConfig, json }: Flags) => {
    checkPluginAccess(process.env);
    const encryption = await loadEncryption({
      ageKeyFile: ageKeyFile ?? process.env[variableOf('ageKeyFile')],
      sopsConfig: sopsConfig ?? (process.env[variableOf('sopsConfig')] || undefined),
    });
    const { files, warnings, problems } = await decryptDirectory(directory, encryption);

    for (const warning of warnings) process.stderr.write(`warning: ${printable(warning)}\n`);
    for (const problem of problems) process.stderr.write(`error: ${printable(problem)}\n`);
    if (problems.length > 0) {
      throw new DeriveError(`nothing is printed, since ${counted(problems.length, 'file')} cannot be read`);
    }
    if (json) printJson({ apiVersion: 'v1', kind: 'List', items: files.flatMap(({ objects }) => objects.map(exact)) });
    else process.stdout.write(files.map(({ yaml }) => `---\n${yaml}`).join(''));
  });
}

function exact(object: KubeObject): KubeObject {
  const large = largeIntegerIn(object);
  if (large) throw new DeriveError(`${displayName(object)}: ${large} would be rounded; leave --json out`);
  return object;
}
