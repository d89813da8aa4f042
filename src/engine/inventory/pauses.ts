// What is paused: by the control file, or because `release` has taken a generator out while this process runs.
import { own } from '../../json';
import type { OutputFiles } from '../../output/destination';
import { generatorTarget, readControl, type Control, type Pause } from '../../output/records/control';
import { recordedReleases } from '../../output/records/marker';

export class Pauses {
  /** As the first round found them. To start a sidecar after a release is to ask for the generator again. */
  private releases?: Readonly<Record<string, number>>;
  private last?: string;

  /** Also says whether the pauses differ from those of the last call. */
  read(files: OutputFiles): { control: Control; hasChanged: boolean } {
    const [control, releases] = [readControl(files), recordedReleases(files)];
    const known = (this.releases ??= releases);
    const released = Object.keys(releases).filter((name) => own(releases, name) !== own(known, name));
    const paused = [...control.paused, ...released.map(pauseOfReleased)];
    const hasChanged = this.last !== (this.last = JSON.stringify(paused));
    return { control: { ...control, paused }, hasChanged };
  }
}

function pauseOfReleased(name: string): Pause {
  const remedy = 'take it out of the config, or restart the sidecar to have its files written again';
  return { target: generatorTarget(name), reason: 'it has been released', remedy };
}
