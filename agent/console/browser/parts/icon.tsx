const PATHS = {
  overview: 'M2 9h2.5l2-5.5 3 9 2-3.5H14',
  runs: 'M8 2 2 5l6 3 6-3zM2 8l6 3 6-3M2 11l6 3 6-3',
  cis: 'M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.01M5 11.25h.01',
  review: 'M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14',
  mappings: 'M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9 3 7 13',
  tickets: 'M2 4h12v2.5a1.5 1.5 0 0 0 0 3V12H2V9.5a1.5 1.5 0 0 0 0-3zM10 4v1.5M10 7.5v1M10 10.5V12',
  channels: 'M2 5h11M10.5 2.5 13 5l-2.5 2.5M14 11H3M5.5 8.5 3 11l2.5 2.5',
  tokens: 'M7.5 8.5 13.5 2.5M11.5 4.5l2 2M8.3 10.7a3 3 0 1 1-6 0 3 3 0 0 1 6 0',
  audit: 'M8 1.5 2.5 3.5v4c0 3.5 2.3 5.8 5.5 7 3.2-1.2 5.5-3.5 5.5-7v-4zM5.5 8l2 2 3-3.5',
  reports: 'M2 13.5h12M4 11V7.5M8 11V2.5M12 11V5.5',
  targets: 'M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M10.5 8a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0',
  search: 'M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3 14 14',
  check: 'M3 8.5 6.5 12 13 4.5',
  alert: 'M8 2 1.5 13.5h13zM8 6.5v3M8 11.5h.01',
  info: 'M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M8 7.5V11M8 5.2h.01',
  close: 'M4 4l8 8M12 4l-8 8',
  leave: 'M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M6 8h7.5',
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);

export const CloseButton = ({ label, onClick }: { label: string; onClick(): void }) => (
  <button type="button" class="bare" aria-label={label} onClick={onClick}>
    <Icon name="close" />
  </button>
);
