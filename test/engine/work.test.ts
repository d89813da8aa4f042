// The work of the engine alone, with its output in memory.
import { testWork } from './work-history';

testWork(async () => {
  const files = new Map();
  return {
    async deliver(plan) {
      const planned = await plan(files);
      for (const { path, text } of planned.changes) {
        if (text === undefined) files.delete(path);
        else files.set(path, text);
      }
      return planned;
    },
    remove: (path) => void files.delete(path),
  };
}, 0);
