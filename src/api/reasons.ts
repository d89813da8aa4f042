/**
 * The reasons that the engine itself gives a source, as they appear in `Result.reason`, in Events and in `--json`.
 * A generator may pass any other CamelCase word to `waiting` and `failed`.
 */
export const Reason = {
  /** The generator ran, and its output is accepted. */
  Generated: 'Generated',
  /** The output is accepted, but the cluster does not have all of it yet. */
  NotApplied: 'NotApplied',
  /** The output is applied, and an object has yet to reach the state that it asks for. */
  Progressing: 'Progressing',
  /** An applied object has failed, as a Job can, or a Deployment that is past its deadline. */
  Unhealthy: 'Unhealthy',
  /** The output is in git, and some of it is for a target cluster of which nothing reports what it has applied. */
  Committed: 'Committed',
  /** The generator returned `removeOutput()`, or the source is being deleted. */
  Skipped: 'Skipped',

  /** Waiting: what `finalize` has constructed is not applied yet. */
  Finalizing: 'Finalizing',
  /** Waiting: the deletion guard holds a change until someone approves it, or it is suspected of stopping the applier. */
  Held: 'Held',
  /** Waiting: the source is being deleted, and `canRelease` says no. */
  InUse: 'InUse',
  /** Waiting: the cluster does not serve the kind of an emitted object. */
  KindMissing: 'KindMissing',
  /** Waiting: the namespace of an emitted object does not exist. */
  NamespaceMissing: 'NamespaceMissing',
  /** Waiting: the namespace of an emitted object is being deleted. */
  NamespaceTerminating: 'NamespaceTerminating',
  /** Waiting: an object that holds data follows once the source has the finalizer of `finalize`. */
  NoFinalizer: 'NoFinalizer',
  /** Waiting: the generator has not run for this source yet. */
  NotRun: 'NotRun',
  /** Waiting: the owner of an emitted object is gone or being deleted. */
  OwnerGone: 'OwnerGone',
  /** Waiting: the source, its generator or one of its objects is paused or pinned. */
  Paused: 'Paused',
  /** Waiting: a hook of a Helm chart has yet to complete, or to get its turn. */
  RunningHooks: 'RunningHooks',
  /** Waiting: the target of a `MetadataPatch` is not live, or has been made again. */
  TargetMissing: 'TargetMissing',
  /** Waiting: a Secret is becoming a SealedSecret or ceasing to be one, or an object goes to server-side apply or an autoscaler. */
  Switching: 'Switching',
  /** Waiting: the source is being deleted, and its output is kept until it has gone. */
  Terminating: 'Terminating',
  /** Waiting: the source was deleted while it was being read. */
  Vanished: 'Vanished',

  /** Failed: an emitted object's name is taken by a live object or a file that is not ours, or somebody holds a patched key. */
  Clash: 'Clash',
  /** Failed: another source wants the same object, or the same key on one. */
  Conflict: 'Conflict',
  /** Failed: a hook ended the process, called `process.exit`, or left an error that nothing caught. */
  Crashed: 'Crashed',
  /** Failed: the file of an emitted Secret is damaged, and may be the only copy of a key. */
  Damaged: 'Damaged',
  /** Failed: a hook threw. */
  Error: 'Error',
  /** Failed: a Job or a Pod that is a hook of a Helm chart has failed. */
  HookFailed: 'HookFailed',
  /** Failed: an emitted object breaks a rule of Kubernetes, of its schema or of the generator's declaration. */
  InvalidOutput: 'InvalidOutput',
  /** Failed: the source does not fit the schema of its kind. */
  InvalidSource: 'InvalidSource',
  /** Failed: a Secret has to be encrypted or decrypted, and there is no key. */
  NoKey: 'NoKey',
  /** Failed: the Sealed Secrets controller cannot make the Secret of a SealedSecret. */
  NotUnsealed: 'NotUnsealed',
  /** Failed: something could not be read, from the cluster or from the output. */
  ReadFailed: 'ReadFailed',
  /** Failed: the API server refuses an emitted object or its deletion, or the applier fails on it. */
  Refused: 'Refused',
  /** Failed: a hook did not finish within `--generator-timeout`. */
  TimedOut: 'TimedOut',
  /** Failed: its files would make a folder larger than Argo CD reads. */
  TooLarge: 'TooLarge',
  /** Failed: a new object is for a target cluster that is neither read nor `unchecked`. */
  Unchecked: 'Unchecked',
  /** Failed: a partial manifest could damage the source. */
  UnsafePatch: 'UnsafePatch',
  /** Failed: the output keeps changing although the input does not. */
  Unsettled: 'Unsettled',
} as const;
