import { byId, write } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");

export const isDark = () => (localStorage.theme ?? (system.matches ? "dark" : "light")) === "dark";

export function watchTheme(onChange) {
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    write(byId("theme"), isDark() ? "Light theme" : "Dark theme");
    onChange();
  };
  byId("theme").onclick = () => {
    localStorage.theme = isDark() ? "light" : "dark";
    apply();
  };
  system.onchange = apply;
  apply();
}
