// The checks of Argo CD or Flux: that it applies the output, and that nothing keeps it from doing so.
import type { Options } from '../config/resolve';
import { obstacleOf, obstaclesIn, planUnits, refusedFiles, suspensionOf, unansweredRefusal } from '../engine';
import { redact } from '../kube/secrets/redact';
import { silentLog } from '../log';
import { describeSource } from '../output/provenance';
import { describeRefusal, refusalRecords } from '../output/records/refusals';
import { counted } from '../report/text';
import { ApplierReader } from '../run/applier';
import { withDestination } from '../run/destination';
import { withClient } from '../run/input';
import type { Findings } from './finding';
import { checkApplierVersion } from './versions';

export async function checkApplier(findings: Findings, options: Options): Promise<void> {
  const { applier, repo, notifyUrl } = options;
  if (applier === 'none') return;
  if (repo === undefined) return applier && findings.add('applier', 'skipped', 'needs --repo');
  await withDestination(options, { log: silentLog }, async (open) => {
    await open.destination.refresh();
    const feedback = await withClient(options, async (client) => {
      const heard = await (await ApplierReader.open(options, open, client, silentLog))?.feedback();
      const [found] = applier ? [] : (heard?.verdicts ?? []);
      if (found) await findings.attempt('version', () => checkApplierVersion(findings, client, found));
      return heard;
    });
    if (!feedback) return;
    const files = open.destination.merged ?? open.destination.files;
    const refused = refusedFiles(feedback, files);

    const units = planUnits({ files, changes: [], feedback, settings: options.settings });
    for (const problem of [...feedback.problems, ...obstaclesIn(feedback, new Date()), ...units.problems])
      findings.add('applier', 'failed', redact(problem));
    for (const warning of units.warnings) findings.add('applier', 'warning', warning);
    let fineUnits = 0;
    for (const verdict of feedback.verdicts) {
      const stuck = refused.filter((each) => each.verdict === verdict).map(unansweredRefusal);
      const warnings = [suspensionOf(verdict) ?? [], verdict.warnings.map((each) => `${verdict.name}: ${each}`)].flat();
      for (const failure of stuck) findings.add('applier', 'failed', failure);
      const grave = verdict.graveWarnings.map((each) => `${verdict.name}: ${each}`);
      for (const warning of warnings) findings.add('applier', grave.includes(warning) ? 'failed' : 'warning', warning);
      if (stuck.length + warnings.length > 0 || obstacleOf(verdict)) continue;
      if (verdict.folders) fineUnits++;
      else findings.add('applier', 'ok', `${verdict.name} applies ${verdict.path || 'the repository'}`);
    }
    if (fineUnits > 0) findings.add('applier', 'ok', `nothing holds up ${counted(fineUnits, 'unit')}`);
    for (const record of refusalRecords(files)) {
      findings.add(
        'applier',
        'warning',
        `${describeSource(record.provenance)}: ${describeRefusal(record, record.objects)}`,
      );
    }
    if (!notifyUrl)
      findings.add(
        'applier',
        'warning',
        'it sees a commit, and so a revert, only when it next polls; pass --notify-url',
      );
  });
}
