import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  root: import.meta.dirname,
  plugins: [react()],
  logLevel: 'warn',
  // The content security policy allows no inlined fonts.
  build: { outDir: '../../dist/console', emptyOutDir: true, assetsInlineLimit: 0, reportCompressedSize: false },
  // For working on the console with hot reload, against a running server.
  server: { proxy: { '^/(api/(?!.*\\.ts)|console/)': { target: 'http://127.0.0.1:7870', changeOrigin: false } } },
});
