import { isObject } from '../requests.ts';

// These only rename. What has the wrong shape passes through, for the checks of 1.0 to name.

type Fields = Record<string, unknown>;

const renaming =
  (rename: (fields: Fields) => unknown) =>
  (value: unknown): unknown =>
    isObject(value) ? rename(value) : value;

const part = renaming(({ text, data, file, metadata }) => {
  if (isObject(file)) return { raw: file.bytes, url: file.uri, filename: file.name, mediaType: file.mimeType };
  const isWrapped = isObject(metadata) && metadata.data_part_compat === true && isObject(data);
  return { text, data: isWrapped ? data.value : data };
});

const message = renaming(({ role, parts, ...rest }) => ({
  ...rest,
  role: role === 'user' ? 'ROLE_USER' : role,
  parts: Array.isArray(parts) ? parts.map(part) : parts,
}));

const authentication = renaming(({ schemes, credentials }) =>
  Array.isArray(schemes) && schemes.length === 0 ? undefined : { scheme: [schemes].flat()[0], credentials },
);

const pushTarget = (target: Fields): Fields => ({ ...target, authentication: authentication(target.authentication) });

const configuration = renaming(({ blocking, historyLength, pushNotificationConfig }) => ({
  returnImmediately: typeof blocking === 'boolean' ? !blocking : blocking,
  historyLength,
  taskPushNotificationConfig: renaming(pushTarget)(pushNotificationConfig),
}));

export const sendParams = renaming((params) => ({
  message: message(params.message),
  configuration: configuration(params.configuration),
}));

export const newPushParams = renaming(({ taskId, pushNotificationConfig: target }) => ({
  ...(isObject(target) && pushTarget(target)),
  taskId,
}));

/** A config that is asked for by no id has its task's. */
export const pushParams = renaming(({ id, pushNotificationConfigId }) => ({
  taskId: id,
  id: pushNotificationConfigId || id,
}));
