import type { ChartClusters } from '../helm/clusters';
import type { Background } from './backlog';
import type { ContextProps } from './hooks/context';
import type { HookRunner } from './hooks/runner';
import type { Input } from './input';
import type { Live } from './observe/live';
import type { Settings } from './settings';
import type { SteadyCharts } from './synth/steadiness';
import type { Inventory } from './inventory/inventory';
import type { Deletions } from './observe/deletions';

/** What the three steps share for as long as an engine lives. */
export interface Environment extends ContextProps {
  readonly input: Input;
  readonly live: Live;
  readonly deletions: Deletions;
  readonly inventory: Inventory;
  readonly hooks: HookRunner;
  readonly charts: SteadyCharts;
  readonly chartClusters: ChartClusters;
  readonly settings: Settings;
  readonly background?: Background;
}
