// Runs the commands that `call` sends, each with its own folder, environment, output and exit status.
const { join } = require('node:path');
const { runToExit } = require('../../lib/src/cli/lifetime');
const { runProgram } = require('../../lib/src/cli/program');

const KEPT = ['lib', 'node_modules'].map((folder) => join(__dirname, '../..', folder));
let output;

for (const name of ['stdout', 'stderr']) {
  process[name].write = (text, done) => {
    output[name] += text;
    if (typeof done === 'function') done();
    return true;
  };
}
const { exit } = process;
process.on('disconnect', () => exit());
process.exit = () => process.send({ status: process.exitCode ?? 0, ...output });

process.on('message', ({ args, cwd, env }) => {
  for (const event of ['unhandledRejection', 'uncaughtException', 'rejectionHandled'])
    process.removeAllListeners(event);
  process.stdout.removeAllListeners('error');
  // The user's code is read anew, as by any start.
  for (const path in require.cache) if (!KEPT.some((kept) => path.startsWith(kept))) delete require.cache[path];
  for (const name in process.env) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  process.exitCode = undefined;
  output = { stdout: '', stderr: '' };
  runToExit(() => runProgram(args));
});
