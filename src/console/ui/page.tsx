import { ChevronRight, PanelLeft } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { Link, useLocation } from 'wouter';
import { Store } from '../store.ts';
import { Button } from './button.tsx';
import { Scrolls } from './plain-text.tsx';

/** Whether the sidebar covers the page, on a screen too narrow for both. */
export const drawerOpen: Store<boolean> = new Store(false);
export const pageTitle: Store<string> = new Store('');

export interface Place {
  label: string;
  href: string;
}

interface HeaderProps {
  title: string;
  parent?: Place;
  badges?: ReactNode;
  actions?: ReactNode;
}

export function PageHeader({ title, parent, badges, actions }: HeaderProps): ReactNode {
  useEffect(() => pageTitle.set(title), [title]);
  return (
    <header className="page-header">
      <Button
        className="drawer-button"
        icon={PanelLeft}
        label="Open the sidebar"
        onClick={() => drawerOpen.set(true)}
      />
      {parent && (
        <Link href={parent.href} className="crumb">
          {parent.label}
          <ChevronRight />
        </Link>
      )}
      <h1 title={title}>{title}</h1>
      {badges}
      <div className="row page-actions">{actions}</div>
    </header>
  );
}

export function NavLink({ href, exact, children }: { href: string; exact?: boolean; children: ReactNode }): ReactNode {
  const [path] = useLocation();
  const isHere = path === href || (!exact && path.startsWith(`${href}/`));
  return (
    <Link href={href} aria-current={isHere ? 'page' : undefined}>
      {children}
    </Link>
  );
}

export function Page({ tabs, children, ...header }: HeaderProps & { tabs?: Place[]; children: ReactNode }): ReactNode {
  return (
    <>
      <PageHeader {...header} />
      {tabs && (
        <nav className="tabs" aria-label="Views">
          {tabs.map(({ label, href }) => (
            <NavLink key={href} href={href}>
              {label}
            </NavLink>
          ))}
        </nav>
      )}
      <Scrolls className="page-scroll">
        <div className="page-body">{children}</div>
      </Scrolls>
    </>
  );
}

export function Section(props: {
  title: string;
  note?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="section">
      <div className="row between">
        <div>
          <h2>{props.title}</h2>
          {props.note && <p className="muted">{props.note}</p>}
        </div>
        {props.actions}
      </div>
      {props.children}
    </section>
  );
}
