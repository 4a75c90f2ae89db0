import { common, createLowlight } from 'lowlight';
import { createElement, type ReactNode, useMemo } from 'react';

type Node = ReturnType<typeof lowlight.highlight>['children'][number];

const lowlight = createLowlight(common);
const LONGEST_CHARS = 20_000;

function draw(node: Node, key: number): ReactNode {
  if (node.type !== 'element') return node.type === 'text' ? node.value : null;
  const className = [node.properties.className].flat().join(' ');
  return createElement('span', { key, className }, node.children.map(draw));
}

export default function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  return useMemo(() => {
    if (code.length > LONGEST_CHARS || !lowlight.registered(language)) return code;
    return lowlight.highlight(language, code).children.map(draw);
  }, [code, language]);
}
