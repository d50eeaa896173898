import { createRoot } from 'react-dom/client';
import { App } from './app';
import './styles/index.css';

const app = document.getElementById('app');
if (app) createRoot(app).render(<App />);
