// Loads only the command that was asked for, so that the program starts quickly.
import { Command, CommanderError } from 'commander';
import { packageJson } from '../package';
import { Exit } from './exit';

/** By the headings of the help. Each command is `commands/<name>.ts`. */
const COMMANDS = {
  'Derive:': {
    synth: 'write the output to a directory, from files or the cluster',
    sync: 'run one round: read the cluster, commit, push, write status',
    watch: 'run a round on every change: the sidecar',
  },
  'Review:': {
    diff: 'show what would change, field by field',
    status: 'list all sources and how they stand',
    explain: 'show where an object came from, or what became of a source',
  },
  'Control:': {
    pause: 'freeze an object, a source or a generator',
    pin: 'roll a generator, a source or an object back, and freeze it',
    resume: 'end a pause or a pin',
    approve: 'let one set of held changes through',
    retry: 'send again what the API server has refused',
  },
  'Write generators:': {
    init: 'scaffold a project with a generator and its test',
    capture: 'save what the generators read from a cluster, as fixtures',
  },
  'Operate:': {
    manifests: 'print the manifests that install the sidecar',
    doctor: 'check credentials, permissions, CRDs, push access and keys',
    decrypt: "print a directory's manifests with their Secrets decrypted",
    rekey: 'move all Secrets to the present recipients',
    rebind: 'tie the output to a restored or replaced cluster',
    adopt: 'take the earlier controller off the fields of adopted objects',
    release: 'retire a generator: free its sources, and hand over or remove its output',
  },
};

const EXIT_HELP = `
Run "cdk8s-derive COMMAND --help" for its flags.

Exit status:
  0  done, though sources may be waiting
  1  --check or diff found a difference
  2  nothing was written
  3  written, but a source failed or changes were held`;

export async function runProgram(args: readonly string[]): Promise<void> {
  const program = new Command('cdk8s-derive')
    .description('Derives Kubernetes objects from other objects, and delivers them through git.')
    .version(packageJson().version)
    .addHelpText('after', EXIT_HELP)
    .helpCommand(false)
    .exitOverride();
  for (const [heading, summaries] of Object.entries(COMMANDS)) {
    for (const [name, summary] of Object.entries(summaries)) {
      const command = program.command(name).helpGroup(heading).summary(summary);
      if (name !== args[0]) continue;
      const { define } = (await import(`./commands/${name}.js`)) as { define: (command: Command) => void };
      define(command.showHelpAfterError(`Run "cdk8s-derive ${name} --help" for its flags.`));
    }
  }
  await program.parseAsync(args, { from: 'user' }).catch((error: unknown) => {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? Exit.done : Exit.nothingWritten;
  });
}
