// Fails a test of the quick tier that starts a process, even if the code under test catches the error.
const started: string[] = [];

function refusing(): object {
  const refuse = (command: string): never => {
    started.push(command);
    throw complaint([command]);
  };
  const starters = ['exec', 'execFile', 'execFileSync', 'execSync', 'fork', 'spawn', 'spawnSync'];
  return Object.fromEntries(starters.map((name) => [name, refuse]));
}

function complaint(commands: readonly string[]): Error {
  return new Error(`A quick test must not start ${commands.join(', ')}; move it to a file named *.slow.test.ts`);
}

function expectNone(): void {
  if (started.length > 0) throw complaint(started.splice(0));
}

jest.doMock('child_process', refusing);
jest.doMock('node:child_process', refusing);
afterEach(expectNone);
afterAll(expectNone);
