import { ChevronRight } from 'lucide-react';
import { type ReactNode, useState } from 'react';

interface Props {
  summary: ReactNode;
  className?: string;
  /** Holds until the reader opens or closes it. */
  open?: boolean;
  children: ReactNode;
}

/** A disclosure whose content costs nothing while it is closed. */
export function Fold({ summary, className = '', open = false, children }: Props): ReactNode {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <div className={`fold ${className}`}>
      <button type="button" className="fold-summary" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
        {summary}
        <ChevronRight className="chevron" />
      </button>
      {isOpen && <div className="fold-body">{children}</div>}
    </div>
  );
}
