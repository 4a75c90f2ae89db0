import { navigate } from 'wouter/use-browser-location';
import type { Message } from '../api/live.ts';

const shown = new Map<unknown, Notification>();

/** Undefined where the browser has no notifications, as on a page served over plain http. */
export const notificationPermission = (): NotificationPermission | undefined =>
  isSecureContext && 'Notification' in window ? Notification.permission : undefined;

/** Tells of a new request, and takes the notification back once someone has answered. */
export function notifyOfApproval({ type, data }: Message): void {
  if (type !== 'approval.changed' || !data) return;
  shown.get(data.id)?.close();
  shown.delete(data.id);
  if (data.status !== 'pending' || notificationPermission() !== 'granted') return;
  const isInSight = location.pathname === '/inbox' || location.pathname === `/threads/${data.threadId}`;
  if (isInSight && document.hasFocus()) return;
  const title = data.kind === 'question' ? 'Whelk has a question' : 'Whelk asks for approval';
  try {
    const notification = new Notification(title, { body: String(data.title), tag: String(data.id) });
    notification.onclick = () => {
      focus();
      navigate('/inbox');
    };
    shown.set(data.id, notification);
  } catch {
    // Browsers on Android notify only from a service worker. The count in the title remains.
  }
}
