// All that other folders may use of the engine. A round has three steps, each in a folder: synth, plan and status.
export type { Background } from './backlog';
export { guardOf, isData } from './data';
export { patchesAmong } from './inventory/carriers';
export { objectsRead, type Read } from './dependencies';
export { Engine, type EngineProps, type Round, type RoundOptions } from './engine';
export {
  hasApplied,
  isSilent,
  obstacleOf,
  obstaclesIn,
  refusedFiles,
  unansweredRefusal,
  suspensionOf,
  type Feedback,
  type VerdictOnFiles,
} from './observe/feedback';
export type { Caller, Containment, HookCall, Refusal, Sighting } from './hooks/containment';
export { HookError } from './hooks/hook-error';
export { placedRef, RecordedLookups } from './hooks/lookups';
export { maskedStatus } from './hooks/masked-status';
export { HookRunner } from './hooks/runner';
export { StoreReader, type ObjectReader } from './hooks/store-reader';
export type { Input, Narrowing, TargetInput, WatchSpec } from './input';
export { gapsIn, needsAttention, type Change, type HeldSet, type Plan, type RolloutStatus } from './plan/plan';
export { planUnits } from './plan/units/units';
export { isBlocked, plainOutcome } from './blocks';
export type { ObjectRecord } from './observe/observation';
export { removalOf, towardsHandOver, towardsRemoval } from './plan/transitions/exits';
export { isHomeInScope, isSpreadOverShards, looksOnlyAtHome, runsIn } from './scope/scope';
export { DEFAULT_SETTINGS, sealsFor, type Settings, type UnitInfo } from './settings';
export type { SourceState } from './status/state';
export { OVERDUE_MS } from './status/tracker';
export { carriedAdditions, stillLive } from './status/source-patch';
export { bareResult } from './status/results';
export { statusPatch } from './status/status-patch';
export type { TargetPatch } from './status/target-patches';
export { sharesAmong, withShares } from './synth/shares';
export { SourceSet } from './synth/source-set';
export type { Decision, Source, Task } from './task';
export { targetWatchSpecsOf, watchSpecsOf } from './scope/watch-specs';
