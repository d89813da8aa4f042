import { compareText } from '../json';
import type { Kind } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';
import type { ObjectStore } from '../kube/store';
import type { ApplierName } from './applier';
import { Application } from './argo-cd';
import { applicationVerdict } from './argo-cd-verdict';
import { GitRepository, Kustomization } from './flux';
import { kustomizationVerdict } from './flux-verdict';
import type { OutputPlace } from './place';
import { isWithin, type Verdict } from './verdict';

/** The kinds that hold an applier's verdicts. */
export function verdictKinds(applier: ApplierName): readonly [Kind, ...Kind[]] {
  return applier === 'flux' ? [Kustomization, GitRepository] : [Application];
}

/** The verdicts of those Applications or Kustomizations in a store that apply the output. Throws if a kind is unreadable. */
export function verdictsIn(store: ObjectStore, applier: ApplierName, output: OutputPlace, hasRoot = false): Verdict[] {
  const read = (object: KubeObject, path: string): Verdict | undefined =>
    applier === 'flux'
      ? kustomizationVerdict(object, store.objects(GitRepository.id), { ...output, path })
      : applicationVerdict(object, { ...output, path });
  const objects = [...store.objects(verdictKinds(applier)[0].id).values()];
  const verdictsOn = (path: string): Verdict[] => objects.flatMap((object) => read(object, path) ?? []);
  const inside = (path: string): Verdict[] => verdictsOn(path).filter((verdict) => isWithin(verdict.path, path));
  const [own, beside] = [inside(output.path), output.sidePaths.flatMap(inside)];
  // One for a folder above ours is usually the root of an app of apps, so it counts only if there is no other.
  const above = own.length > 0 || hasRoot ? [] : verdictsOn(output.path);
  return [...own, ...above, ...beside].sort((a, b) => compareText(a.name, b.name));
}
