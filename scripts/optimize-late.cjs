// For a program that runs for some seconds, such as the compiler. Node 20 would spend a quarter of that time on
// optimizing code which then hardly runs again. Later versions do not have this flag.
if (process.versions.node.startsWith('20.')) require('node:v8').setFlagsFromString('--interrupt-budget=700000');
