export type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;

/** Where long-running parts say what happens. Neither the message nor a field may hold a credential or Secret value. */
export interface Log {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

const ignore = (): void => undefined;

export const silentLog: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** A log that adds some fields to every entry. */
export function withFields(log: Log, added: LogFields): Log {
  const at = (level: keyof Log) => (message: string, fields?: LogFields) =>
    log[level](message, { ...added, ...fields });
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
