import type { Method, Methods } from '../methods.ts';
import { newPushParams, pushParams, sendParams } from './requests.ts';
import { legacyCard, legacyPushConfig, legacyStream, legacyTask } from './responses.ts';

/** A2A 0.3, as a translation to and from the methods of 1.0. */
export function legacyMethods(current: Methods): Record<string, Method> {
  return {
    'message/send': async (params, call) => legacyTask((await current.SendMessage(sendParams(params), call)).task),
    'message/stream': (params, call) => current.SendStreamingMessage(sendParams(params), call).then(legacyStream),
    'tasks/get': (params, call) => current.GetTask(params, call).then(legacyTask),
    'tasks/cancel': (params, call) => current.CancelTask(params, call).then(legacyTask),
    'tasks/resubscribe': (params, call) => current.SubscribeToTask(params, call).then(legacyStream),
    'tasks/pushNotificationConfig/set': (params, call) =>
      current.CreateTaskPushNotificationConfig(newPushParams(params), call).then(legacyPushConfig),
    'tasks/pushNotificationConfig/get': (params, call) =>
      current.GetTaskPushNotificationConfig(pushParams(params), call).then(legacyPushConfig),
    'tasks/pushNotificationConfig/list': async (params, call) =>
      (await current.ListTaskPushNotificationConfigs(pushParams(params), call)).configs.map(legacyPushConfig),
    'tasks/pushNotificationConfig/delete': (params, call) =>
      current.DeleteTaskPushNotificationConfig(pushParams(params), call).then(() => null),
    'agent/getAuthenticatedExtendedCard': (params, call) => current.GetExtendedAgentCard(params, call).then(legacyCard),
  };
}
