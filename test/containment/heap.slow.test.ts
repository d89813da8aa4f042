import { join } from 'node:path';
import { Supervisor } from '../../src/containment/supervisor';
import { silentLog } from '../../src/log';
import { tempDir } from '../support/temp';

test("a worker's heap is sized by the container's limit", async () => {
  jest.spyOn(process, 'constrainedMemory').mockReturnValue(2 ** 30);
  jest.replaceProperty(process, 'env', { ...process.env, NODE_OPTIONS: '' });
  const entry = "process.once('message', () => process.send(process.execArgv, () => process.disconnect()));";
  const supervisor = new Supervisor(join(tempDir({ 'worker.js': entry }), 'worker.js'), [], silentLog);
  supervisor.onMessage = jest.fn();
  await supervisor.run();
  expect(supervisor.onMessage).toHaveBeenCalledWith(expect.arrayContaining(['--max-old-space-size=614']));
});
