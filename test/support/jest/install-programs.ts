import { findProgram, installPrograms, pathWith } from '../programs';

/** Installs before the workers start, so that no test spends its time limit on a download. */
export default function setUp(): void {
  installPrograms();
  // cdk8s's Helm construct calls it by name.
  if (findProgram('helm')) process.env.PATH = pathWith('helm');
}
