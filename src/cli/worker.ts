// The entry point of the process in which generators run.
import { becomeWorker } from '../containment/worker';
import { guardEnvironment } from '../environment';
import { keepOurConstructs } from '../helm/takeover';
import { runToExit } from './lifetime';
import { runProgram } from './program';

guardEnvironment();
keepOurConstructs();
runToExit(() => becomeWorker().then(() => runProgram(process.argv.slice(2))));
