import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';
import { ROOT } from '../support/upstream';

const FILE = join(ROOT, 'deploy/alerts.yaml');
const { rules } = load(readFileSync(FILE, 'utf8')).groups[0];

/** A leader in good health, and a standby beside it. */
const HEALTHY = {
  'leader{}': '1x1500',
  'leader{pod="standby"}': '0x1500',
  'ready{}': '1x1500',
  'destination_up{}': '1x1500',
  'oldest_unpushed_change_age_seconds{}': '5x1500',
  'oldest_unapplied_change_age_seconds{}': '200x1500',
  'watch_staleness_seconds{kind="Service"}': '60x1500',
  'held_changes{}': '0x1500',
  'sources{outcome="failed"}': '0x1500',
  'sources{outcome="waiting"}': '3x1500',
  'problems{}': '0x1500',
  'refused_sources{}': '0x1500',
  'overdue_sources{}': '0x1500',
  'failing_writes{}': '0x1500',
  'repairs_total{}': '2x1500',
  'paused{}': '0x1500',
  'rollout_state{generator="slow",state="soaking"}': '1x1500',
};
const GONE = { 'leader{}': '1x5 stale', 'leader{pod="standby"}': '0x5 stale' };

/** What differs from good health, minute by minute, and the alerts that then fire. */
const CASES: [name: string, series: object, firing: string[], minute?: number][] = [
  ['good health', {}, []],
  ['an expired token, with nothing to push', { 'destination_up{}': '1x5 0x40' }, ['OutputUnreachable critical']],
  ['a short git outage', { 'destination_up{}': '1x25 0x20' }, []],
  ['a change is stuck', { 'oldest_unpushed_change_age_seconds{}': '0+60x40' }, ['ChangesNotPushed critical']],
  ['nobody leads', { 'leader{}': '1x5 0x40' }, ['NoLeader critical']],
  ['no first round', { 'ready{}': '0x40' }, ['NotReady critical']],
  ['a deaf watch', { 'watch_staleness_seconds{kind="Service"}': '0+60x40' }, ['WatchStale critical']],
  ['all pods are gone', GONE, ['Gone critical', 'Absent critical']],
  ['one install of two is gone', { ...GONE, 'leader{job="other"}': '1x40' }, ['Gone critical']],
  ['the applier is stuck', { 'oldest_unapplied_change_age_seconds{}': '2000x40' }, ['ChangesNotApplied warning']],
  ['the applier needs a person', { 'applier_stuck{why="it waits"}': '_x29 1x10' }, ['ApplierStuck critical']],
  ['removals are held', { 'held_changes{}': '12x40' }, ['ChangesHeld warning']],
  ['a source fails', { 'sources{outcome="failed"}': '1x40' }, ['SourcesFailing warning']],
  ['an object is refused', { 'refused_sources{}': '1x40' }, ['ObjectsRefused warning']],
  ['the applier is late', { 'overdue_sources{}': '1x40' }, ['ApplierOverdue warning']],
  ['a kind is unreadable', { 'problems{}': '1x40' }, ['Problems warning']],
  ['status is refused', { 'failing_writes{}': '1x40' }, ['WritesFailing warning']],
  ['a roll-out has stopped', { 'rollout_stopped{reason="Refused"}': '1x40' }, ['RolloutStopped warning']],
  ['a forgotten wave', { 'rollout_state{state="awaiting-approval"}': '1x1500' }, ['RolloutStalled info'], 1450],
  ['a hand edit', { 'repairs_total{}': '2x25 3x20' }, ['HandEdit info']],
  ['a forgotten pause', { 'paused{}': '1x1500' }, ['LongPause info'], 1450],
];

describeWith(['promtool'], 'the alert rules', () => {
  const promtool = (...args) => {
    const { status, stdout, stderr } = spawnSync(program('promtool'), args, { encoding: 'utf8' });
    return status === 0 ? 'passed' : stdout + stderr;
  };

  test('are valid', () => expect(promtool('check', 'rules', FILE)).toBe('passed'));

  test('fire for each fault, and for nothing else', () => {
    const tests = CASES.map(([name, series, firing, minute = 30]) => ({
      name,
      interval: '1m',
      input_series: Object.entries({ ...HEALTHY, ...series }).map(([id, values]) => ({
        series: `cdk8s_derive_${id}`,
        values,
      })),
      promql_expr_test: [
        {
          expr: 'group by (alertname, severity) (ALERTS{alertstate="firing"})',
          eval_time: `${minute}m`,
          exp_samples: firing
            .map((each) => each.split(' '))
            .map(([alert, severity]) => ({
              labels: `{alertname="Cdk8sDerive${alert}",severity="${severity}"}`,
              value: 1,
            })),
        },
      ],
    }));
    const dir = tempDir({ 'tests.json': JSON.stringify({ rule_files: [FILE], tests }) });
    expect(promtool('test', 'rules', join(dir, 'tests.json'))).toBe('passed');

    const tried = new Set(CASES.flatMap(([, , firing]) => firing.map((each) => `Cdk8sDerive${each.split(' ')[0]}`)));
    expect(tried).toEqual(new Set(rules.map(({ alert }) => alert)));
  });
});
