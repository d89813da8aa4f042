import type { ApplierName } from '../../src/appliers/applier';
import type { OutputPlace } from '../../src/appliers/place';
import { countingOf } from '../../src/appliers/verdicts';
import type { ObjectStore } from '../../src/kube/store';
import { Readings } from '../../src/run/applier-objects';

/** What the applier's objects in a store say, where every address that may be ours is. */
export function heardIn(store: ObjectStore, applier: ApplierName, output: OutputPlace) {
  const place = { ...output, unitsPath: `${output.path}-units` };
  const readings = countingOf(new Readings(applier, store, place).all, place);
  return { verdicts: readings.flatMap(({ verdicts }) => verdicts), roots: readings.flatMap(({ root }) => root ?? []) };
}
