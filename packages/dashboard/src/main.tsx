import { createRoot } from 'react-dom/client';
import { App } from './app';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/lists.css';
import './styles/task.css';
import './styles/content.css';
import './styles/approval.css';

const app = document.getElementById('app');
if (app) createRoot(app).render(<App />);
