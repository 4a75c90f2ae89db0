import type { ReactNode } from 'react';
import shell from '../assets/shell.svg';

export const Logo = (): ReactNode => <img className="logo" src={shell} alt="" />;
